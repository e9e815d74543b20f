/**
 * The job, for both peers: release each key's events in number order, hold what is early, drop repeats.
 *
 * <p>A key's last released number and its count of held events share one long, the cursor. So an event
 * in its turn costs one read and one write, and never touches the stash.
 */
final class Sequencer {
  private static final int HELD_BITS = 24;
  private static final long HELD_MASK = (1L << HELD_BITS) - 1;

  /** The durable state and the output of the current record's key. */
  interface Key<E extends Exception> {
    /** Returns null for a key never seen. */
    Long cursor() throws E;

    void setCursor(long cursor) throws E;

    /** Stashes a value, and returns false if its number was held already. */
    boolean hold(long sequence, byte[] value) throws E;

    /** Removes and returns a held value, or null. */
    byte[] take(long sequence) throws E;

    void release(byte[] value);
  }

  private Sequencer() {}

  static <E extends Exception> void accept(Key<E> key, long sequence, byte[] value) throws E {
    Long stored = key.cursor();
    long cursor = stored == null ? 0 : stored;
    long last = cursor >>> HELD_BITS;
    long held = cursor & HELD_MASK;
    if (sequence <= last) {
      return;
    }
    if (sequence > last + 1) {
      if (key.hold(sequence, value)) {
        key.setCursor(cursor + 1);
      }
      return;
    }
    key.release(value);
    last++;
    for (byte[] next; held > 0 && (next = key.take(last + 1)) != null; last++, held--) {
      key.release(next);
    }
    key.setCursor(last << HELD_BITS | held);
  }
}
