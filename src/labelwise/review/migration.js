// Format 1 named a fix's image by its whole path. Its decisions are copied once, under the images' ids.

const inFormat = (version, key) => key.replace(/^labelwise-review-\d+-/, `labelwise-review-${version}-`);

/** As `image_id` in cards.py. */
async function imageId(path) {
  const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(path));
  return new DataView(digest).getBigUint64(0).toString(16).padStart(16, "0");
}

async function withImageId([fix, decision]) {
  const path = partsOf(fix).image;
  return [(await imageId(path)) + fix.slice(path.length), decision];
}

/** Those of this run, and those of whichever run's page was last in this file. */
async function migrateDecisions(key) {
  if (!isSecureContext) return; // A browser gives no digest to a page that came by plain HTTP from elsewhere.
  const lastHere = inFormat(2, String(stored(KEY_OF_FILE) ?? key));
  for (const name of new Set([key, lastHere].flatMap((each) => [each, `${each}-history`]))) {
    const earlier = storedPairs(inFormat(1, name));
    if (earlier.length && stored(name) === null) store(name, await Promise.all(earlier.map(withImageId)));
  }
  store(KEY_OF_FILE, lastHere);
}
