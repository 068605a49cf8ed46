// Remembers the hand-off requests that this process has verified.

const seen = new Map<string, number>();
let sweepAt = 1024;

export function isFirstUse(name: string, until: number, now: number): boolean {
  if (seen.has(name)) return false;
  if (seen.size >= sweepAt) {
    for (const [old, end] of seen) if (end < now) seen.delete(old);
    sweepAt = 1024 + 2 * seen.size;
  }
  seen.set(name, until);
  return true;
}
