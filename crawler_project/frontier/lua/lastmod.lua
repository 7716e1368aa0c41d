-- Bring forward the visits of pages whose `lastmod` in a sitemap has changed.
--   ARGV    crawl id, then for each page: its id, a checksum of its `lastmod`
--   Result  1
--include shard

even_when_full()
while more() do
  local id, lastmod = text(), text()
  local known = call('HGET', K.lastmods, id)
  if not known then
    call('HSET', K.lastmods, id, lastmod)
  elseif known ~= lastmod then
    -- A page that is in flight may have been fetched before the change, so it is left for next time.
    local earliest = string.match(call('HGET', K.visits, id) or '', '\n(%d+)\n')
    if earliest then
      call('ZADD', K.due, 'XX', 'LT', earliest, id)
      call('HSET', K.lastmods, id, lastmod)
    end
  end
end
return 1
