-- leased -> delayed.
--   ARGV    crawl id, then for each lease: its ack, ms to wait, context, task
--include leases

even_when_full()
while more() do
  local lease, age = read_ack()
  local wait, context, line = number(), text(), text()
  if lease then
    end_lease(lease, age)
    call('ZADD', K.delayed, now + wait, table.concat({ lease.token, lease.host.name, context, line }, '\n'))
    shard.delayed = shard.delayed + 1
  end
end
save()
return {}
