-- A learnt pace (see pace.lua) is stored as its numbers, in this order.
local PACE_FIELDS = { 'gap', 'steady', 'average', 'accepted', 'elapsed', 'refusals', 'refused_at',
  'refused_gap', 'ended_at', 'held', 'has_fresh', 'length', 'duration', 'fastest', 'credit',
  'too_short' }

local function read_pace(stored)
  local pace, numbers = {}, string.gmatch(stored, '%d+')
  for _, name in ipairs(PACE_FIELDS) do pace[name] = tonumber(numbers() or 0) end
  return pace
end

local function pace_text(pace)
  local numbers = {}
  for n, name in ipairs(PACE_FIELDS) do numbers[n] = string.format('%d', pace[name]) end
  return table.concat(numbers, ' ')
end
