import com.fasterxml.jackson.databind.DeserializationFeature;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.ObjectReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.state.Stores;

/** Kafka Streams: exactly once, with the record cache on, and grouped by the record's own key. */
public class Count {
  public static class Event {
    public String id;
    public boolean success;
  }

  private static final ObjectReader EVENTS =
      new ObjectMapper()
          .disable(DeserializationFeature.FAIL_ON_UNKNOWN_PROPERTIES)
          .readerFor(Event.class);

  /** Both counts share a long, the cheapest state to serialize. */
  private static long add(String key, byte[] value, long counts) {
    try {
      return counts + (1L << 32) + (EVENTS.<Event>readValue(value).success ? 1 : 0);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  private static String toJson(String key, long counts) {
    return "{\"key\":\"e0|" + key + "\",\"events\":" + (counts >> 32)
        + ",\"successes\":" + (counts & 0xFFFFFFFFL) + "}";
  }

  public static void main(String[] arguments) {
    var settings = new Properties();
    settings.put("bootstrap.servers", arguments[0]);
    settings.put("application.id", arguments[1]);
    settings.put("state.dir", arguments[4]);
    settings.put("processing.guarantee", "exactly_once_v2");
    // As often as bayestream commits while it is behind. The default of 100 ms is slower.
    settings.put("commit.interval.ms", "1000");
    settings.put("statestore.cache.max.bytes", Integer.toString(256 << 20));
    settings.put("num.stream.threads", "2");
    settings.put("max.poll.records", "10000");
    settings.put("buffered.records.per.partition", "20000");
    settings.put("producer.batch.size", "262144");

    var store =
        arguments[5].equals("memory")
            ? Stores.inMemoryKeyValueStore("counts")
            : Stores.persistentKeyValueStore("counts");
    var builder = new StreamsBuilder();
    builder
        .stream(arguments[2], Consumed.with(Serdes.String(), Serdes.ByteArray()))
        .groupByKey()
        .aggregate(
            () -> 0L,
            Count::add,
            Materialized.<String, Long>as(store)
                .withKeySerde(Serdes.String())
                .withValueSerde(Serdes.Long()))
        .toStream()
        .mapValues((String key, Long counts) -> toJson(key, counts))
        .to(arguments[3], Produced.with(Serdes.String(), Serdes.String()));
    new KafkaStreams(builder.build(), settings).start();
  }
}
