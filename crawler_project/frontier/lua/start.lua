-- Requests have gone out, so their hosts' delays can begin.
--   ARGV    crawl id, then for each: token, ms since it went out
--include leases

even_when_full()
while more() do
  local lease, age = find_lease(text()), number()
  if lease then open_gate(lease, age) end
end
save()
return {}
