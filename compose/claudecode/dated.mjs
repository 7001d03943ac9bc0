// Loaded before each of the plugin's hooks. It stamps a captured message with the time of its
// conversation, where OpenViking would otherwise file everything under today.
const send = globalThis.fetch;
const time = process.env.MEMREPRO_SESSION_TIME;

globalThis.fetch = (url, options = {}) => {
  if (!time || options.method !== "POST" || !String(url).endsWith("/messages")) return send(url, options);
  return send(url, { ...options, body: JSON.stringify({ ...JSON.parse(options.body), created_at: time }) });
};
