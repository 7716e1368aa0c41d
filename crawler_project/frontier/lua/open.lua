-- Create the shard, unless it exists.
--   ARGV    crawl id, format, number of shards, placement
--   Result  the crawl id that the shard has
--include args

if call('EXISTS', K.meta) == 0 then
  call('HSET', K.meta, 'crawl', text(), 'format', text(), 'shards', text(), 'round', 1,
    'placement', text(), 'has_domains', 1)
end
return call('HGET', K.meta, 'crawl')
