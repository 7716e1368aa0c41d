-- The latest examples for each code of warning, one on a line. The counts are counters.
--include shard

local EXAMPLES_KEPT = $WARNING_EXAMPLES

-- Returns whether the example is new.
local function add_example(code, example)
  local examples, new = { example }, true
  for line in string.gmatch(call('HGET', K.warnings, code) or '', '[^\n]+') do
    if line == example then
      new = false
    elseif #examples < EXAMPLES_KEPT then
      examples[#examples + 1] = line
    end
  end
  call('HSET', K.warnings, code, table.concat(examples, '\n'))
  return new
end

local function remove_example(code, example)
  local examples = {}
  for line in string.gmatch(call('HGET', K.warnings, code) or '', '[^\n]+') do
    if line ~= example then examples[#examples + 1] = line end
  end
  call('HSET', K.warnings, code, table.concat(examples, '\n'))
end
