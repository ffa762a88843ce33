-- Follows a window counter, whose policy ends with the window and the region,
-- and whose requests are their costs.
-- Returns the current count once all that fits has been admitted, and whether all did.
local function admit(limit, window, previous, current, into, first, last)
  local all = true
  for i = first, last do
    local cost = ARGV[i] + 0
    if used(previous, current, into, window) + cost <= limit then
      current = math.min(current + cost, 2 ^ 50)
    else
      all = false
    end
  end
  return current, all
end
