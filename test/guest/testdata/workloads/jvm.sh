# Fills a map in a JVM whose heap grows as it goes.
cat >Work.java <<'JAVA'
public class Work {
    public static void main(String[] args) {
        var kept = new java.util.HashMap<Integer, byte[]>();
        for (int i = 0; i < 400_000; i++) kept.put(i % 100_000, new byte[600]);
        System.out.println("ok: the JVM, " + kept.size());
    }
}
JAVA
java -Xms16m -Xmx140m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData Work.java
