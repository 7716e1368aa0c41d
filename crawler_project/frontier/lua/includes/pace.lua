-- The pace that a host accepts, learnt from its refusals (HTTP 429). rules/pace.py explains it.
-- A table here has the fields of its `Pace`.
--include args

local function current_gap(pace)
  if not pace then return 0 end
  local beyond = pace.has_fresh * math.max(0, pace.accepted / math.max(pace.steady, 1) - 1)
  local gap = pace.credit > 0 and 0 or math.floor(pace.gap * 0.5 ^ (beyond * beyond))
  return pace.refusals > 0 and math.max(gap, 1) or gap
end

local function is_refusing(host)
  return host.learnt and host.learnt.refusals > 0
end

-- A delay is stretched a little, so that the gap holds by the server's clock too.
local function stretched(delay)
  return math.ceil(delay * $PACE_FACTOR) + $PACE_EXTRA
end
