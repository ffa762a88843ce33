-- The state is a list of "TIME BEFORE AFTER", oldest first: an entry for each
-- instant, with the key's running total of cost before and after it. Totals
-- wrap at 2^32, which is more than a log can hold.
-- The policy has the window, and the requests are their costs. The reply has,
-- for each cost, what remains, the wait (0 if admitted) and the time to reset.
local wrap = 4294967296

local function entry(key, index)
  local at, before, after = match(call('LINDEX', key, index), '^(%S+) (%S+) (%S+)')
  return at + 0, before + 0, after + 0
end

-- Returns the first index from low on whose entry is ok, or high; then that entry.
local function search(key, low, high, ok)
  local stride, found_at, found_before = 1
  while low < high do
    local probe = low + math.min(stride - 1, math.floor((high - low) / 2))
    local at, before, after = entry(key, probe)
    if ok(at, after) then high, found_at, found_before = probe, at, before else low = probe + 1 end
    stride = stride * 2
  end
  return low, found_at, found_before
end

local function limiter(limit, window)
  return function(key, first, last, charge)
    local size, at, total, used, added, reset = call('LLEN', key), now, 0, 0, 0, 0
    local newest, newest_before
    if size > 0 then
      newest, newest_before, total = entry(key, -1)
      at = math.max(now, newest)
    end
    local live, oldest, oldest_before = search(key, 0, size, function(time) return time > at - window end)
    if oldest then used, reset = (total - oldest_before) % wrap, newest + window - now end

    -- frees_at has negative keys: miniredis would fill an array up to a positive one.
    local reply, frees_at, all = {}, {}, true
    for i = first, last do
      local cost, wait = ARGV[i] + 0, 0
      local excess = used + added + cost - limit
      if excess > 0 then
        if not frees_at[-excess] then
          -- If no stored entry frees enough, what this call has admitted must go too.
          local _, time = search(key, live, size, function(_, after)
            return (after - oldest_before) % wrap >= excess
          end)
          frees_at[-excess] = time or at
        end
        wait, all = frees_at[-excess] + window - now, false
      elseif cost > 0 then
        added, reset = added + cost, at + window - now
      end
      local n = #reply
      reply[n + 1], reply[n + 2], reply[n + 3] = limit - used - added, wait, reset
    end

    if charge and added > 0 then
      if newest == at then
        call('LSET', key, -1, format('%d %d %d', at, newest_before, (total + added) % wrap))
      else
        call('RPUSH', key, format('%d %d %d', at, total, (total + added) % wrap))
      end
      if live > 0 then call('LTRIM', key, live, -1) end
      call('PEXPIRE', key, ttl(at + window))
    end
    return reply, all
  end
end
