// Keeps one value for the next page that this tab loads. It may hold files, which only IndexedDB can store.

const [DATABASE, TABLE, TICKET] = ["dshplay", "put-aside", "dshplay.put-aside"];

async function withTable(use) {
  const database = await new Promise((resolve, reject) => {
    const opening = indexedDB.open(DATABASE);
    opening.onupgradeneeded = () => opening.result.createObjectStore(TABLE);
    opening.onsuccess = () => resolve(opening.result);
    opening.onerror = () => reject(opening.error);
  });
  return new Promise((resolve, reject) => {
    const transaction = database.transaction(TABLE, "readwrite");
    const request = use(transaction.objectStore(TABLE));
    transaction.oncomplete = () => resolve(request.result);
    transaction.onabort = () => reject(transaction.error);
  }).finally(() => database.close());
}

/** The small `label` arrives even if the browser refuses the `value`, such as for lack of room. */
export async function putAside(label, value) {
  try {
    // All tabs share the database, and each has a sessionStorage of its own.
    const key = Math.random();
    sessionStorage.setItem(TICKET, JSON.stringify({ key, label }));
    await withTable((table) => table.put(value, key));
  } catch (error) {
    console.warn("dshplay: the browser does not store a draft's attachments", error);
  }
}

/** Resolves to `{ label, value }`, as far as they have arrived. */
export async function takeBack() {
  let key, label;
  try {
    ({ key, label } = JSON.parse(sessionStorage.getItem(TICKET)) ?? {});
    sessionStorage.removeItem(TICKET);
    const take = (table) => {
      const reading = table.get(key);
      table.delete(key);
      return reading;
    };
    return { label, value: key && (await withTable(take)) };
  } catch {
    return { label };
  }
}
