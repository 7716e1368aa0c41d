-- Local strategy: (new) -> queued on the caller's disk.
--   ARGV    crawl id, disk, call number, fingerprints
--   Result  for each, "1" if it is the caller's and "0" if it was seen
--include disk
--include seen

even_when_full()
local fingerprints, verdicts, won = text(), {}, 0
for n = 1, #fingerprints / SIZE do
  local new = is_new(fingerprints, n, true)
  verdicts[n], won = new and '1' or '0', won + (new and 1 or 0)
end
shard.discovered = shard.discovered + won
hold(disk, won)
return answer(table.concat(verdicts))
