-- A window counter's state is the time of the last admission, the count of its
-- window, and that of the window before. A key's time never runs back.
local function limiter(limit, window)
  return function(key, first, last, charge, known)
    local found, at, current, previous = known or call('GET', key), now, 0, 0
    if found then
      local seen, count, before = match(found, '^(%S+) (%S+) (%S+)')
      seen = seen + 0
      at = math.max(now, seen)
      local start = at - at % window
      if seen >= start then
        current, previous = count + 0, before + 0
      elseif seen >= start - window then
        previous = count + 0
      end
    end
    local count, all = admit(limit, window, previous, current, at % window, first, last)
    if charge and count > current then
      call('SET', key, format('%d %d %d', at, count, previous), 'PX', ttl(at - at % window + lifetime * window))
    end
    return found or '', all
  end, true
end
