// Numbers and dates, as the server writes them on other pages.

export const figure = (value) =>
  value.toLocaleString("en", Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });

/** For where there is little room: 1.79M. */
export const brief = (value) =>
  value < 1e5 ? figure(value) : value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });

export const counted = (value, one, many = `${one}s`) => `${figure(value)} ${value === 1 ? one : many}`;

export const percent = (share) => `${(100 * share).toFixed(1)}%`;

/** From days since 1970. */
export const isoDate = (days) => new Date(days * 864e5).toISOString().slice(0, 10);

export const day = (iso) => new Date(iso).toUTCString().slice(5, 16).replace(/^0/, "");
