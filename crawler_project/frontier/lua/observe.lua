-- Score what responses have shown, and bring back held links of the patterns that are fruitful.
-- It goes just before their commits, so a repeat finds their leases gone and changes nothing.
--   ARGV    crawl id, count, then for each: token, host, and the fields of `Observation`;
--           then the hosts whose scores the worker wants
--   Result  for each of those: its name, and its scores if one is suspect or else nothing
--include traps

even_when_full()
local has_held_links = call('EXISTS', K.trap_links) == 1

local function note_fruit(name, score)
  score.barren, score.fruitful = 0, score.fruitful + 1
  if has_held_links then release_links(name .. '\n' .. score.id .. '\n', $RELEASED_AT_ONCE) end
end

local function observe(name, id, marks, names, credits, credit_mark, cost, sibling_cost, sibling_mark)
  local scores, is_named = scores_of(name), false
  local total, own = score_of(scores, '$HOST', true), score_of(scores, id, true)
  for each in string.gmatch(names, '%d+') do is_named = add_name(each) or is_named end
  if weigh(marks) < $ENOUGH and not is_named then
    if cost ~= sibling_cost and not add_name(sibling_mark) then cost = sibling_cost end
    own.barren, total.barren = own.barren + cost, total.barren + math.min(cost, 1)
    return
  end
  total.barren = math.max(0, math.min(total.barren, $HOST_LIMIT) - $HOST_RELIEF)
  if is_named then own.named = own.named + 1 else note_fruit(name, own) end
  if credits == '' or not add_name(credit_mark) then return end
  for each in string.gmatch(credits, '%S+') do
    local score = (is_named or each ~= id) and score_of(scores, each)
    if score then note_fruit(name, score) end
  end
end

for _ = 1, number() do
  local token, name, id, marks, names, credits = text(), text(), text(), text(), text(), text()
  local credit_mark, cost, sibling_cost, sibling_mark = text(), number(), number(), text()
  if call('HEXISTS', K.leases, token) == 1 then
    observe(name, id, marks, names, credits, credit_mark, cost, sibling_cost, sibling_mark)
  end
end

local result = {}
while more() do
  local name = text()
  local scores, is_suspect = text_of(scores_of(name)), false
  for barren in string.gmatch(scores, '\n%S+ (%d%d+)') do
    is_suspect = barren + 0 >= $SUSPECT
    if is_suspect then break end
  end
  result[#result + 1] = name
  result[#result + 1] = is_suspect and scores or ''
end
save()
return result
