-- Both buckets. Times are whole microseconds and parts of 1/limit of one, and
-- the state is the time at which the bucket is full again.
-- The policy ends with the time to fill an empty bucket. Each stretch of equal
-- requests is their number and the time that one's cost takes to come back.
local function limiter(limit, fill, fill_parts)
  local empty, empty_parts = now + fill, fill_parts + 0
  return function(key, first, last, charge, known)
    local found, full, parts = known or call('GET', key), now, 0
    if found then
      local stored, stored_parts = match(found, '^(%S+) (%S+)')
      stored = stored + 0
      if stored >= now then full, parts = stored, stored_parts + 0 end
    end
    local some, all = false, true
    for i = first, last, 3 do
      local price, price_parts = ARGV[i + 1] + 0, ARGV[i + 2] + 0
      for _ = 1, ARGV[i] + 0 do
        local next, next_parts = full + price, parts + price_parts
        if next_parts >= limit then next, next_parts = next + 1, next_parts - limit end
        if next > empty or (next == empty and next_parts > empty_parts) then
          all = false
          break
        end
        full, parts, some = next, next_parts, some or price + price_parts > 0
      end
    end
    if charge and some then call('SET', key, format('%d %d', full, parts), 'PX', ttl(full + 1)) end
    return found or '', all
  end, true
end
