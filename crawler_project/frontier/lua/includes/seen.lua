-- The seen set: a hash of buckets, each a run of fingerprints with nothing between
-- them. It grows by linear hashing, one bucket split at a time, so no call is ever
-- slow and a URL costs little more than its fingerprint.
--include shard

local SIZE, PER_BUCKET = $FINGERPRINT_SIZE, 32
local byte, find, format, sub = string.byte, string.find, string.format, string.sub

local buckets, changed = {}, {}
local count = math.max(shard.buckets, 1)
local half = 1
while half * 2 <= count do half = half * 2 end

local function hash(bytes, at)
  local a, b, c, d = byte(bytes, at, at + 3)
  return ((a * 256 + b) * 256 + c) * 256 + d
end

-- Fingerprints that only guard against a repeat after a kill are kept apart, and for a while.
-- A commit cannot be repeated, so it stores none.
local function is_new_lately(fingerprint, remember)
  if call('ZSCORE', K.recent, fingerprint) then return false end
  if remember then
    call('ZADD', K.recent, shard.clock, fingerprint)
    local old = call('ZRANGEBYSCORE', K.recent, 0, shard.clock - $RECENT_FOR, 'LIMIT', 0, 2)
    if #old > 0 then call('ZREM', K.recent, unpack(old)) end
  end
  return true
end

-- Returns, for each of these fingerprints, whether it is new. `remember` also adds it.
local function which_are_new(fingerprints, remember, in_commit)
  local indexes, unread = {}, {}
  for at = 1, #fingerprints, SIZE do
    local index = hash(fingerprints, at)
    if index == $RECENT_MARK then
      index = false
    else
      index = index % (half * 2)
      index = format('%d', index < count and index or index - half)
      if not buckets[index] then unread[#unread + 1] = index end
    end
    indexes[#indexes + 1] = index
  end
  if #unread > 0 then
    local contents = call('HMGET', K.seen, unpack(unread))
    for n = 1, #unread do buckets[unread[n]] = contents[n] or '' end
  end

  local verdicts = {}
  for n, index in ipairs(indexes) do
    local fingerprint = sub(fingerprints, (n - 1) * SIZE + 1, n * SIZE)
    if not index then
      verdicts[n] = is_new_lately(fingerprint, remember and not in_commit)
    else
      verdicts[n] = not find(buckets[index], fingerprint, 1, true)
      if verdicts[n] and remember then
        buckets[index], changed[index] = buckets[index] .. fingerprint, true
        shard.seen = shard.seen + 1
      end
    end
  end
  return verdicts
end

local function split()
  local from, to, stay, move = format('%d', count - half), format('%d', count), {}, {}
  local content = buckets[from] or call('HGET', K.seen, from) or ''
  for at = 1, #content, SIZE do
    local side = hash(content, at) % (half * 2) == count and move or stay
    side[#side + 1] = sub(content, at, at + SIZE - 1)
  end
  buckets[from], buckets[to] = table.concat(stay), table.concat(move)
  changed[from], changed[to] = true, true
  count = count + 1
  if count == half * 2 then half = count end
  shard.buckets = count
end

savers[#savers + 1] = function()
  while shard.seen > count * PER_BUCKET do split() end
  local fields = {}
  for index in pairs(changed) do
    fields[#fields + 1] = index
    fields[#fields + 1] = buckets[index]
  end
  if #fields > 0 then call('HSET', K.seen, unpack(fields)) end
end
