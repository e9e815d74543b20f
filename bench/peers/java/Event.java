import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.io.UncheckedIOException;

/** The two fields of an order event that the job needs. */
record Event(String order, long sequence) {
  private static final JsonFactory JSON = new JsonFactory();

  /** Reads the value to its end, as eosproc does, so that broken JSON is noticed; builds no tree. */
  static Event parse(byte[] value) {
    String order = null;
    long sequence = 0;
    try (JsonParser parser = JSON.createParser(value)) {
      parser.nextToken();
      for (String field; (field = parser.nextFieldName()) != null; ) {
        parser.nextToken();
        switch (field) {
          case "orderNo" -> order = parser.getText();
          case "sequenceNo" -> sequence = parser.getLongValue();
          default -> parser.skipChildren();
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return new Event(order, sequence);
  }
}
