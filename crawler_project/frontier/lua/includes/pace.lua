-- The pace that a host accepts, learnt from its refusals (HTTP 429). rules/pace.py explains it.
-- A table here has the fields of its `Pace`, and is stored as those numbers in their order.
--include args

local function pace_fields()
  return { 'gap', 'steady', 'average', 'accepted', 'elapsed', 'refusals', 'refused_at',
    'refused_gap', 'ended_at', 'held', 'has_fresh', 'length', 'duration', 'fastest', 'credit',
    'too_short' }
end

local function read_pace(stored)
  local pace, numbers = {}, string.gmatch(stored, '%d+')
  for _, name in ipairs(pace_fields()) do pace[name] = tonumber(numbers() or 0) end
  return pace
end

local function pace_text(pace)
  local numbers = {}
  for n, name in ipairs(pace_fields()) do numbers[n] = string.format('%d', pace[name]) end
  return table.concat(numbers, ' ')
end

local function current_gap(pace)
  if not pace then return 0 end
  local beyond = pace.has_fresh * math.max(0, pace.accepted / math.max(pace.steady, 1) - 1)
  local gap = pace.credit > 0 and 0 or math.floor(pace.gap * 0.5 ^ (beyond * beyond))
  return pace.refusals > 0 and math.max(gap, 1) or gap
end

local function is_refusing(host)
  return host.learnt and host.learnt.refusals > 0
end

local function refusal_cost(pace)
  return math.max($LEAST_COST, math.floor(pace.length / 200))
end

local function is_in_doubt(pace)
  if pace.refusals > 0 then return true end
  if pace.credit > 0 then return pace.credit <= $FIRST_CREDIT * refusal_cost(pace) end
  local is_steady = pace.steady > $LEAST_STEADY and pace.accepted >= $PROVEN_AFTER
    and pace.accepted <= pace.steady
  return not (is_steady or pace.accepted > $FREE_AFTER * pace.steady)
end

-- A delay is stretched a little, so that the gap holds by the server's clock too.
local function stretched(delay)
  return math.ceil(delay * $PACE_FACTOR) + $PACE_EXTRA
end
