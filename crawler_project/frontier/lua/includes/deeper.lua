-- Links that wait for their level (see rules/levels.py), in a set that is sorted by depth.
-- They are in the shard of their own host, and not yet in the seen set. A member is one group:
--
--   sequence \n count \n host \n priority \n context \n fingerprints lines
--include seen

-- `deeper_seen` keeps a link from being stored twice at one depth. It is a hash of buckets
-- like the seen set, but lasts only for one level, so its buckets do not split.
local function is_first_at(depth, fingerprint)
  local a, b = byte(fingerprint, SIZE - 1, SIZE)
  local field = format('%s %d', depth, a % 64 * 256 + b)
  local bucket = call('HGET', K.deeper_seen, field) or ''
  if find(bucket, fingerprint, 1, true) then return false end
  call('HSET', K.deeper_seen, field, bucket .. fingerprint)
  return true
end

local function add_deeper(name, priority, context, fingerprints, lines)
  local depth, unseen = string.match(context, '%d+'), which_are_new(fingerprints, false)
  local kept, fresh, n = {}, {}, 0
  for line in string.gmatch(lines, '[^\n]+') do
    n = n + 1
    local fingerprint = sub(fingerprints, (n - 1) * SIZE + 1, n * SIZE)
    if unseen[n] and is_first_at(depth, fingerprint) then
      kept[#kept + 1], fresh[#fresh + 1] = fingerprint, line
    end
  end
  if #fresh == 0 then return end
  shard.chunks, shard.deeper, shard.moves = shard.chunks + 1, shard.deeper + #fresh, shard.moves + 1
  call('ZADD', K.deeper, depth, table.concat({ format('%010x\n%d', shard.chunks, #fresh),
    name, priority, context, table.concat(kept) .. table.concat(fresh, '\n') }, '\n'))
end
