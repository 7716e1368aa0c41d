-- Start the delays of the hosts whose requests have gone out.
--   ARGV    crawl id, then for each: token, ms since it went out
--   Result  an empty list
--include leases

even_when_full()
while more() do
  local lease, age = find_lease(text()), number()
  -- While a host refuses, the next request waits for this one's answer.
  if lease and not is_refusing(lease.host) then open_gate(lease, age) end
end
save()
return {}
