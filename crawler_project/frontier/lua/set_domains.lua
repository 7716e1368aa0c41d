-- Give hosts that an earlier version stored their domains.
--   ARGV    crawl id, then "host domain" for each
--   Result  1
--include domains

even_when_full()
while more() do host_given(text()) end
save()
return 1
