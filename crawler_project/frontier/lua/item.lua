-- Store an item that came from no page, such as one that `Spider.start` yields.
--   ARGV    crawl id, its fingerprint, the item
--   Result  1
--include seen

even_when_full()
if which_are_new(text(), true)[1] then
  call('XADD', K.items, '*', 'i', text())
  call('HINCRBY', K.counters, 'items', 1)
end
save()
return 1
