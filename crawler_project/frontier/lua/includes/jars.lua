-- The cookie jars, in the home shard. A jar is one line for each cookie, the oldest first.
--include shard

local jars_version

-- Makes every worker read the jar again.
local function touch_jar(name)
  jars_version = jars_version or call('HINCRBY', K.meta, 'cookies', 1)
  call('HSETNX', K.cookies, name, '')
  call('ZADD', K.cookie_versions, jars_version, name)
end

-- `cookies` has a line for each. One replaces an earlier one with the same first field.
local function store_cookies(name, cookies)
  local all, latest, jar = {}, {}, {}
  local text = (call('HGET', K.cookies, name) or '') .. '\n' .. cookies
  for line, key in string.gmatch(text, '(([^\t\n]*)\t[^\n]*)') do
    if latest[key] then all[latest[key]] = false end
    all[#all + 1] = line
    latest[key] = #all
  end
  for n = 1, #all do jar[#jar + 1] = all[n] or nil end
  local lines = table.concat(jar, '\n')
  if #lines > $MAX_JAR_SIZE then
    lines = string.match(string.sub(lines, -$MAX_JAR_SIZE), '\n(.*)$')
  end
  call('HSET', K.cookies, name, lines)
  touch_jar(name)
end

-- Grows with each login, and whenever a site's cookies are taken from a file.
local function session_number()
  return tonumber(call('HGET', K.meta, 'session')) or 0
end
