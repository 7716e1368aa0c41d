-- What the trap guard stores. rules/traps.py has its rule.
--
--   trap_scores   for each host, a line for each pattern, the latest first:
--                 id, barren, fruitful, named
--   trap_marks    a Bloom filter of the pieces of content that were seen, with one bit for each
--   trap_names    a set of the other marks, which must never be taken for seen by mistake
--   trap_links    held links, sorted by their bytes:
--                 host \n pattern's id \n name \n context \n task
--   trap_counts   how many links are held under each host \n id \n name, kept or not
--include queue

local FIRST_SIZE, LARGEST_SIZE, COPIED_AT_ONCE, BITS_PER_MARK = 1024, 4 * 2 ^ 20, 2 ^ 15, 64

local tables = {}

local function scores_of(name)
  if tables[name] then return tables[name] end
  local scores = { stored = call('HGET', K.trap_scores, name) or '', changed = {}, by_id = {} }
  tables[name] = scores
  return scores
end

-- Returns the pattern's score, which is stored again in the first line. Only with `create`
-- is one made for a pattern that has none.
local function score_of(scores, id, create)
  if scores.by_id[id] then return scores.by_id[id] end
  local stored, score = scores.stored, { id = id, barren = 0, fruitful = 0, named = 0 }
  local at = string.find(stored, '\n' .. id .. ' ', 1, true)
  if at then
    local barren, fruitful, named, rest = string.match(stored, '^%S+ (%d+) (%d+) (%d+)()', at + 1)
    score.barren, score.fruitful, score.named = barren + 0, fruitful + 0, named + 0
    scores.stored = string.sub(stored, 1, at - 1) .. string.sub(stored, rest)
  elseif not create then
    return nil
  end
  scores.by_id[id] = score
  table.insert(scores.changed, score)
  return score
end

local function text_of(scores)
  local lines = {}
  for n, s in ipairs(scores.changed) do
    lines[n] = string.format('\n%s %d %d %d', s.id, s.barren, s.fruitful, s.named)
  end
  local text = table.concat(lines) .. scores.stored
  if #text <= $MOST_SCORES_SIZE then return text end
  return string.match(string.sub(text, 1, $MOST_SCORES_SIZE), '^(.*)\n')
end

-- The bytes that the filter has, those in use, and its marks. They are read when first needed.
local filter_length, filter_size, filter_marks
local operations = {}

-- The filter doubles as it fills, by which a bit stays set in both halves. A large one is
-- copied in steps, and may forget a few marks that come meanwhile. When it is as large as it
-- may be, it starts again at that size.
local function make_room()
  if not filter_length then
    filter_length, filter_size = call('STRLEN', K.trap_marks), FIRST_SIZE
    filter_marks = tonumber(call('HGET', K.meta, 'trap_marks')) or 0
    while 2 * filter_size <= filter_length do filter_size = 2 * filter_size end
  end
  if filter_length == 0 or filter_marks * BITS_PER_MARK > LARGEST_SIZE * 8 then
    call('UNLINK', K.trap_marks)
    filter_length, filter_marks = call('SETRANGE', K.trap_marks, filter_size - 1, '\0'), 0
  elseif filter_marks * BITS_PER_MARK > filter_size * 8 then
    local from = filter_length - filter_size
    local part = call('GETRANGE', K.trap_marks, from, math.min(from + COPIED_AT_ONCE, filter_size) - 1)
    filter_length = call('APPEND', K.trap_marks, part)
    if filter_length == 2 * filter_size then filter_size = filter_length end
  end
end

-- Adds marks, and returns the weight of the new ones. Each is a hash of four bytes, and
-- a weight of one.
local function weigh(marks)
  if marks == '' then return 0 end
  make_room()
  local byte, format, bits, count, sum = string.byte, string.format, filter_size * 8, #marks / 5, 0
  for at = #operations + 1, 4 * count, 4 do
    operations[at], operations[at + 1], operations[at + 2], operations[at + 3] = 'SET', 'u1', '', '1'
  end
  for n = 1, count do
    local a, b, c, d = byte(marks, 5 * n - 4, 5 * n - 1)
    operations[4 * n - 1] = format('%d', (((a * 256 + b) * 256 + c) * 256 + d) % bits)
  end
  local was_set = call('BITFIELD', K.trap_marks, unpack(operations, 1, 4 * count))
  for n = 1, count do
    if was_set[n] == 0 then sum, filter_marks = sum + byte(marks, 5 * n), filter_marks + 1 end
  end
  return sum
end

local has_added_names = false

local function has_name(name)
  return name ~= '0' and call('SISMEMBER', K.trap_names, name) == 1
end

local function add_name(name)
  has_added_names = true
  return call('SADD', K.trap_names, name) == 1
end

local function count_held_links(name, count)
  if call('ZINCRBY', K.trap_counts, count, name) + 0 <= 0 then call('ZREM', K.trap_counts, name) end
  call('HINCRBY', K.meta, 'trap_held', count)
end

-- held -> queued, for up to `most` of the links whose entries start like this.
local function release_links(start, most)
  local last = start == '' and '+' or '(' .. start .. '~'
  local entries = call('ZRANGEBYLEX', K.trap_links, '[' .. start, last, 'LIMIT', 0, most)
  local counts = {}
  for _, entry in ipairs(entries) do
    local name, host, context, line = string.match(entry, '^(([^\n]*)\n[^\n]*\n[^\n]*)\n([^\n]*)\n(.*)$')
    enqueue(host_named(host), '$LATER', context, { line })
    counts[name] = (counts[name] or 0) + 1
  end
  for name, count in pairs(counts) do count_held_links(name, -count) end
  if #entries > 0 then call('ZREM', K.trap_links, unpack(entries)) end
  shard.discovered = shard.discovered + #entries
  return #entries
end

savers[#savers + 1] = function()
  for name, scores in pairs(tables) do
    if #scores.changed > 0 then call('HSET', K.trap_scores, name, text_of(scores)) end
  end
  if filter_marks then call('HSET', K.meta, 'trap_marks', digits(filter_marks)) end
  local excess = has_added_names and call('SCARD', K.trap_names) - $MOST_NAMES or 0
  if excess > 0 then call('SPOP', K.trap_names, excess) end
end
