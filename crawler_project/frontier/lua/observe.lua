-- Score what responses have shown, and bring back held links of the patterns that are fruitful.
-- It goes just before their commits, so a repeat finds their leases gone and changes nothing.
--   ARGV    crawl id, count, then for each: token, host, and the fields of `Observation`;
--           then the hosts whose scores the worker wants
--   Result  for each of those: its name, and its scores if it is in doubt or else nothing
--include traps

even_when_full()
local has_held_links = call('EXISTS', K.trap_links) == 1

local function note_fruit(name, score)
  score.barren, score.fruitful = 0, score.fruitful + 1
  if has_held_links then release_links(name .. '\n' .. score.id .. '\n', $RELEASED_AT_ONCE) end
end

local function observe(name, seen)
  local scores, is_named = scores_of(name), false
  local total, own = score_of(scores, '$HOST', true), score_of(scores, seen.pattern, true)
  for each in string.gmatch(seen.names, '%d+') do is_named = add_name(each) or is_named end
  if weigh(seen.marks) >= $ENOUGH or is_named then
    if seen.own_mark ~= '0' then add_name(seen.own_mark) end
  elseif has_name(seen.parent_mark) then
    is_named = true
  else
    local is_first = seen.cost == seen.sibling_cost or add_name(seen.sibling_mark)
    local cost = is_first and seen.cost or seen.sibling_cost
    own.barren, total.barren = own.barren + cost, total.barren + math.min(cost, 1)
    return
  end
  total.barren = math.max(0, math.min(total.barren, $HOST_LIMIT) - $HOST_RELIEF)
  if is_named then own.named = own.named + 1 else note_fruit(name, own) end
  if seen.credits == '' or not add_name(seen.credit_mark) then return end
  for each in string.gmatch(seen.credits, '%S+') do
    local score = (is_named or each ~= seen.pattern) and score_of(scores, each)
    if score then note_fruit(name, score) end
  end
end

for _ = 1, number() do
  local token, name = texts(2)
  local seen = {
    pattern = text(), marks = text(), names = text(), own_mark = text(), parent_mark = text(),
    credits = text(), credit_mark = text(), cost = number(), sibling_cost = number(), sibling_mark = text(),
  }
  if call('HEXISTS', K.leases, token) == 1 then observe(name, seen) end
end

local result = {}
while more() do
  local name = text()
  local scores = text_of(scores_of(name))
  local is_in_doubt = string.find(scores, '\n$HOST [1-9]')
  for barren in string.gmatch(scores, '\n%S+ (%d%d+)') do
    if is_in_doubt then break end
    is_in_doubt = barren + 0 >= $SUSPECT
  end
  result[#result + 1] = name
  result[#result + 1] = is_in_doubt and scores or ''
end
save()
return result
