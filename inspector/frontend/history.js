// Streamlit adds an entry to the browser's history for every change of the address, also for those that nobody saw:
// it empties the query before it turns to another page, and the page then completes it. Back would stop at each.
// A complete address has `tab`, so one without it is replaced.

const push = history.pushState.bind(history);

history.pushState = (...entry) =>
  new URLSearchParams(location.search).has("tab") ? push(...entry) : history.replaceState(...entry);
