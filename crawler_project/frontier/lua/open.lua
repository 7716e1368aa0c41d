-- Create the shard, unless it is there.
--   ARGV    id, format, number of shards, placement
--   Result  the id that it has
--include args

if call('EXISTS', K.meta) == 0 then
  call('HSET', K.meta, 'crawl', text(), 'format', text(), 'shards', text(), 'round', 1,
    'placement', text())
end
return call('HGET', K.meta, 'crawl')
