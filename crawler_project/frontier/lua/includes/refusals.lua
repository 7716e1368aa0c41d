-- What a refusal costs a host with a learnt pace (see pace.lua), and whether one is likely.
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
