-- done -> scheduled, for pages that were recorded without --revisit.
--   ARGV    crawl id, the round, the position up to which records were read, then for each page:
--           the position of its record, its visit
--   Result  1
--include visits

local function is_before(a, b)
  local a_time, a_sequence = string.match(a, '(%d+)-(%d+)')
  local b_time, b_sequence = string.match(b, '(%d+)-(%d+)')
  if a_time ~= b_time then return a_time + 0 < b_time + 0 end
  return a_sequence + 0 < b_sequence + 0
end

if text() ~= call('HGET', K.meta, 'round') then return 1 end
call('HSET', K.meta, 'adopted', text())
while more() do
  local position, visit = text(), text()
  local id = string.match(visit, '%S+')
  local known = record_position(id)
  local is_older = known ~= '' and is_before(known, position) and call('ZSCORE', K.due, id)
  if is_older or call('HEXISTS', K.visits, id) == 0 then schedule(visit, position) end
end
save()
return 1
