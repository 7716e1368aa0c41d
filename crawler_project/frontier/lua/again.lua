-- done -> queued, for a new round. The round's fingerprints are kept only until all its tasks
-- are queued, so that the seen set does not grow with the rounds.
--   ARGV    crawl id, the round's number, groups; no groups means that all are queued
--   Result  1
--include seen
--include queue

local round = text()
if call('HGET', K.meta, 'requeued') == round then return 1 end
local groups = number()
if groups == 0 then
  call('UNLINK', K.requeued)
  call('HSET', K.meta, 'requeued', round)
else
  unless_full()
end
for _ = 1, groups do
  local name, priority, context, fingerprints = text(), text(), text(), text()
  -- A round that format 1 began to queue has its fingerprints in the seen set.
  local unseen, fresh, n = which_are_new(fingerprints, false), {}, 0
  for line in string.gmatch(text(), '[^\n]+') do
    n = n + 1
    local fingerprint = sub(fingerprints, (n - 1) * SIZE + 1, n * SIZE)
    if unseen[n] and call('SADD', K.requeued, fingerprint) == 1 then fresh[#fresh + 1] = line end
  end
  if #fresh > 0 then enqueue(host_given(name), priority, context, fresh) end
  shard.discovered = shard.discovered + #fresh
end
save()
return 1
