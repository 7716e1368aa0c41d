-- leased -> queued, for leases that a worker gives back. A lease for anything but a page
-- only ends.
--   ARGV    crawl id, then for each lease: the arguments of `read_ack`
--   Result  an empty list
--include leases
--include queue

even_when_full()
while more() do
  local lease, age = read_ack()
  if lease then
    end_lease(lease, age)
    local purpose, context, line = task_of(lease)
    local health = lease.host.health
    if purpose == 'page' then
      requeue(lease.host, deaths_in(context), context, line)
    elseif purpose ~= 'download' and health and health.tries == 0 then
      health.since = 0  -- the host has not failed, so the time until it is given up does not run
    end
  end
end
save()
return {}
