-- Start the delays of the hosts whose requests have gone out.
--   ARGV    crawl id, then for each: token, ms since it went out
--   Result  an empty list
--include leases

even_when_full()
while more() do
  local lease, age = find_lease(text()), number()
  if lease then open_gate(lease, age) end
end
save()
return {}
