-- Delete groups of links that level_read.lua returned, now that they are queued.
--   ARGV    crawl id, links for the producer, then for each group: its member of `deeper`,
--           how many of its links were too deep
--   Result  1
--include counters

even_when_full()
local found, deleted = text(), false
while more() do
  local member, too_deep = text(), number()
  if call('ZREM', K.deeper, member) == 1 then
    shard.deeper, deleted = shard.deeper - string.match(member, '\n(%d+)'), true
    if too_deep > 0 then counters('cut:depth=1', too_deep) end
  end
end
if deleted then
  if found ~= '' then call('XADD', K.found, '*', 'f', found) end
  if shard.deeper == 0 then call('UNLINK', K.deeper_seen) end
  call('HSET', K.meta, 'level_reader:ends', 0)
  shard.moves = shard.moves + 1
end
save()
return 1
