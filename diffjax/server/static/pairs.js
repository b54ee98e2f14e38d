// What the page has fetched of the pairs. It keeps only the recent ones.

import { api } from "./api.js";
import { decoded } from "./viewer.js";

const MOST_PAIRS = 300;
export const idQuery = (ids) => ids.map((id) => `id=${encodeURIComponent(id)}`).join("&");

export class Pairs {
  #known = new Map();
  #pictures = new Map();
  #saves = 0;

  get(id) {
    return this.#known.get(id);
  }

  /** Returns whether it fetched any. */
  async fetchMissing(ids) {
    const missing = ids.filter((id) => !this.#known.has(id));
    if (!missing.length) return false;
    for (const pair of await api(`api/pairs?${idQuery(missing)}`)) {
      if (!this.#known.has(pair.id)) this.#keep(pair);
    }
    return true;
  }

  /** Fetches these again, and forgets all others. */
  async refresh(ids) {
    const saves = this.#saves;
    const pairs = ids.length ? await api(`api/pairs?${idQuery([...new Set(ids)])}`) : [];
    // An answer that set out before a save would bring the old label back.
    if (saves === this.#saves) this.#known = new Map(pairs.map((pair) => [pair.id, pair]));
  }

  async save(pair, label, action, version) {
    const saved = await api(`api/pairs/${pair.id}`, "PUT", { seen: pair.label, label, action, version });
    this.#saves += 1;
    this.#keep(saved);
    return saved;
  }

  /** Those of the viewer, and the `version` of the images that they show. */
  pictures(id) {
    if (!this.#pictures.has(id)) {
      const loading = api(`api/pairs/${id}/pictures`).then(decoded);
      loading.catch(() => this.#pictures.delete(id));
      this.#pictures.set(id, loading);
    }
    return this.#pictures.get(id);
  }

  keepPicturesOf(ids) {
    for (const id of this.#pictures.keys()) if (!ids.includes(id)) this.#pictures.delete(id);
  }

  #keep(pair) {
    this.#known.delete(pair.id);
    this.#known.set(pair.id, pair);
    if (this.#known.size > MOST_PAIRS) this.#known.delete(this.#known.keys().next().value);
  }
}
