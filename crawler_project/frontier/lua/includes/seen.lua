-- The seen set: a hash of buckets, each a run of fingerprints with nothing between
-- them. It grows by linear hashing, one bucket split at a time, so no call is ever
-- slow and a URL costs little more than its fingerprint.
--include shard

local SIZE, PER_BUCKET = $FINGERPRINT_SIZE, 32
local byte, find, sub = string.byte, string.find, string.sub

local buckets, changed = {}, {}
local count = math.max(shard.buckets, 1)
local half = 1
while half * 2 <= count do half = half * 2 end

local function hash(bytes, at)
  local a, b, c, d = byte(bytes, at, at + 3)
  return ((a * 256 + b) * 256 + c) * 256 + d
end

local function bucket(index)
  local content = buckets[index]
  if not content then
    content = call('HGET', K.seen, index) or ''
    buckets[index] = content
  end
  return content
end

-- Whether the n-th of these fingerprints is new. With `remember`, it then no longer is.
local function is_new(fingerprints, n, remember)
  local at = (n - 1) * SIZE + 1
  local index = hash(fingerprints, at) % (half * 2)
  if index >= count then index = index - half end
  local content, fingerprint = bucket(index), sub(fingerprints, at, at + SIZE - 1)
  if find(content, fingerprint, 1, true) then return false end
  if remember then
    buckets[index], changed[index] = content .. fingerprint, true
    shard.seen = shard.seen + 1
  end
  return true
end

local function split()
  local from, to, stay, move = count - half, count, {}, {}
  local content = bucket(from)
  for at = 1, #content, SIZE do
    local side = hash(content, at) % (half * 2) == to and move or stay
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
