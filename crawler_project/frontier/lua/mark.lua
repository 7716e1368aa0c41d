-- A write that is sure to reach the replicas. WAIT covers only the caller's own writes,
-- and a script writes nothing if another worker has just added the same link.
--   ARGV    none
--   Result  nothing

if redis.call('EXISTS', K.meta) == 1 then
  redis.call('DEL', K.absent)  -- even when full
  redis.call('HINCRBY', K.meta, 'marks', 1)
end
