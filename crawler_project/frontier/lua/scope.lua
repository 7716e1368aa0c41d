-- Add the scope entries that are new, in the home shard.
--   ARGV    crawl id, for work in flight?, the entries' fingerprints, the entries
--   Result  how many were new
--include seen

if flag() then even_when_full() end

local new, entries, n = which_are_new(text(), true), {}, 0
for entry in string.gmatch(text(), '[^\n]+') do
  n = n + 1
  if new[n] then entries[#entries + 1] = entry end
end
if #entries > 0 then call('RPUSH', K.scope, unpack(entries)) end
save()
return #entries
