-- In place of counter.lua. The state is a hash of "WINDOW-START REGION" to
-- count, and of "last" to the time of this region's last admission. A region
-- raises only its own count here; merge.lua brings the others'. Decisions use
-- the sums. If the own count has risen, the reply is a pair that ends with it.
local function limiter(limit, window, here)
  return function(key, first, last, charge)
    local hash, at = call('HGETALL', key), now
    for i = 1, #hash, 2 do
      if hash[i] == 'last' then at = math.max(now, hash[i + 1] + 0) end
    end
    local start, current, previous, own, stale = at - at % window, 0, 0, 0, {}
    for i = 1, #hash, 2 do
      local began, region = match(hash[i], '^(%S+) (.*)')
      local age, count = began and start - began or -1, hash[i + 1] + 0
      if age == 0 then
        current = current + count
        if region == here then own = count end
      elseif age == window then
        previous = previous + count
      elseif age > window then
        table.insert(stale, hash[i])
      end
    end
    local found = format('%d %d %d', at, current, previous)
    local count, all = admit(limit, window, previous, current, at - start, first, last)
    if not charge or count <= current then return found, all end

    own = own + (count - current)
    call('HSET', key, 'last', format('%d', at), format('%d ', start) .. here, format('%d', own))
    for _, field in ipairs(stale) do call('HDEL', key, field) end
    local keep = ttl(start + lifetime * window)
    if call('PTTL', key) < keep + 0 then call('PEXPIRE', key, keep) end
    return {found, own}, all
  end
end
