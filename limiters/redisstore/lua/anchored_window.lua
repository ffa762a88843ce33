-- The state is when the window opened and its count, in a window counter's form.
-- The policy ends with the window, and the requests are their costs.
local function limiter(limit, window)
  return function(key, first, last, charge, known)
    local found, opened, before = known or call('GET', key), now, 0
    if found then
      local stored, count = match(found, '^(%S+) (%S+)')
      if now < stored + window then opened, before = stored + 0, count + 0 end
    end
    local count, all = before, true
    for i = first, last do
      if count + ARGV[i] <= limit then count = count + ARGV[i] else all = false end
    end
    if charge and count > before then
      call('SET', key, format('%d %d 0', opened, count), 'PX', ttl(opened + window))
    end
    return found or '', all
  end, true
end
