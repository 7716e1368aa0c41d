-- For each digest of a text, the page that its duplicates point at. See rules/duplicates.py.
--include shard

local function url_in(claim)
  return string.match(claim, ' (.*)')
end

-- Lua's own comparison of strings depends on the server's locale.
local function is_less(a, b)
  for at = 1, math.min(#a, #b) do
    local x, y = string.byte(a, at), string.byte(b, at)
    if x ~= y then return x < y end
  end
  return false
end

-- `entry` is the page's earlier digest, its digest and its claim. Either digest can be empty.
local function claim_text(entry)
  local earlier, digest, claim = string.match(entry, '^(%x*) (%x*) (.*)$')
  if earlier ~= '' and earlier ~= digest then
    local holder = call('HGET', K.originals, earlier)
    if holder and url_in(holder) == url_in(claim) then call('HDEL', K.originals, earlier) end
  end
  if digest == '' then return end
  local holder = call('HGET', K.originals, digest)
  -- A file that follows the crawl may have the holder as the original already.
  if not holder or (is_less(claim, holder) and call('HEXISTS', K.meta, 'followed') == 0) then
    call('HSET', K.originals, digest, claim)
  end
end
