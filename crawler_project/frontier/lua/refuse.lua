-- Keep the latest entries of the seed key that are not valid seeds, for `status`.
--   ARGV    crawl id, then each entry with its reason
--   Result  1
--include shard

local KEPT = 1000

while more() do
  call('LPUSH', K.refused, text())
  call('HINCRBY', K.meta, 'refused', 1)
end
call('LTRIM', K.refused, 0, KEPT - 1)
return 1
