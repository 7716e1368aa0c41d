-- held -> queued, for some links of any host. Workers judge them again by the new options.
--   ARGV    crawl id, how many
--   Result  how many were queued
--include traps

if call('EXISTS', K.trap_links) == 0 then return 0 end
unless_full()
local count = release_links('', number())
save()
return count
