-- Give back the slots of leases that stay in use. A page does this before it waits for another
-- download. Otherwise pages could hold every slot that their downloads need.
--   ARGV    crawl id, then for each: token, ms since its request went out (-1: it did not)
--   Result  an empty list
--include leases

even_when_full()
while more() do
  local lease, age = find_lease(text()), number()
  if lease and lease.has_slot then
    free_slot(lease, age)
    call('HSET', K.leases, lease.token, lease.stored .. NO_SLOT)
  end
end
save()
return {}
