import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.LongStream;

/**
 * One sample of the JDK's executors, on the workloads of the Rust harness.
 *
 * <p>Arguments: millis steps-per-micro core max queue bound workload [its numbers].
 */
public final class Sample {
    /** In many short stretches, so that the timed code is compiled whole, not mid-loop. */
    static final int WARM_UPS = 20;
    static final long WARM_UP_NANOS = 1_000_000_000;
    static final long HOUR_MILLIS = 3_600_000;

    /** Slots in the middle of a tally, which has a cache line to spare on each side. */
    static final int RUNS = 16, CHECKSUM = 17, TALLY_LENGTH = 34;
    static final List<AtomicLongArray> TALLIES = new CopyOnWriteArrayList<>();
    static final ThreadLocal<AtomicLongArray> OWN = ThreadLocal.withInitial(() -> {
        var tally = new AtomicLongArray(TALLY_LENGTH);
        TALLIES.add(tally);
        return tally;
    });
    static final AtomicLong ISSUED = new AtomicLong();

    static volatile long lastWait;
    static long window;
    static double stepsPerMicro;
    static ThreadPoolExecutor pool;

    interface Step { void run() throws Exception; }
    interface Stretch { double run(long nanos) throws Exception; }

    /** Its fields take 24 bytes. `sent` is 0 unless its wait is wanted. */
    record Job(long id, long steps, long sent) implements Runnable, Callable<Long>, Comparable<Job> {
        public void run() {
            if (sent != 0) lastWait = System.nanoTime() - sent;
            long state = steps;
            for (long step = 0; step < steps; step++) state = scramble(state);
            var tally = OWN.get();
            tally.setPlain(CHECKSUM + 1, state); // Keeps the loop from being optimised away.
            tally.setPlain(CHECKSUM, tally.getPlain(CHECKSUM) + scramble(id));
            tally.setRelease(RUNS, tally.getPlain(RUNS) + 1);
        }

        public Long call() {
            run();
            return id;
        }

        /** Higher priorities first, and equal ones in the order of submission. */
        public int compareTo(Job other) {
            int byLevel = Long.compare(scramble(other.id) & 7, scramble(id) & 7);
            return byLevel != 0 ? byLevel : Long.compare(id, other.id);
        }
    }

    public static void main(String[] args) throws Exception {
        window = Long.parseLong(args[0]) * 1_000_000;
        stepsPerMicro = Double.parseDouble(args[1]);
        int core = Integer.parseInt(args[2]);
        pool = start(core, Integer.parseInt(args[3]), args[4], Integer.parseInt(args[5]));
        int first = args.length > 7 ? Integer.parseInt(args[7]) : 0;
        double figure = switch (args[6]) {
            case "burst" -> burst(first, Integer.parseInt(args[8]));
            case "stream" -> perTask(() -> produce(500, first));
            case "batch" -> batch(first);
            case "utilisation" -> 100.0 * first / (2 * perTask(() -> { produce(2_500, first); drain(); }));
            case "trickle-latency" -> trickleLatency();
            case "trickle-cpu" -> trickleCpu();
            case "timers" -> timers(core, first);
            default -> throw new IllegalArgumentException(args[6]);
        };
        long expected = LongStream.range(0, ISSUED.get()).map(Sample::scramble).sum();
        if (total(RUNS) != ISSUED.get() || total(CHECKSUM) != expected) {
            throw new AssertionError("a task did not run exactly once");
        }
        System.out.println(figure);
    }

    /** Its threads are daemons, so that a failure in `main` ends the JVM. */
    static Thread daemon(Runnable body) {
        var thread = new Thread(body);
        thread.setDaemon(true);
        return thread;
    }

    static ThreadPoolExecutor start(int core, int max, String kind, int bound) {
        BlockingQueue<Runnable> queue = switch (kind) {
            case "unbounded" -> new LinkedBlockingQueue<>();
            case "priority" -> new PriorityBlockingQueue<>();
            default -> new ArrayBlockingQueue<>(bound);
        };
        RejectedExecutionHandler block = (task, executor) -> {
            try {
                queue.put(task);
            } catch (InterruptedException interrupted) {
                throw new RejectedExecutionException(interrupted);
            }
        };
        var whenFull = kind.equals("block") ? block : new ThreadPoolExecutor.CallerRunsPolicy();
        return new ThreadPoolExecutor(core, max, 60, TimeUnit.SECONDS, queue, Sample::daemon, whenFull);
    }

    static long scramble(long value) {
        long product = (value + 1) * 0x9E3779B97F4A7C15L;
        return product ^ (product >>> 29);
    }

    static long total(int slot) {
        long sum = 0;
        for (var tally : TALLIES) sum += tally.get(slot);
        return sum;
    }

    static void drain() {
        long start = System.nanoTime(), atFirst = ISSUED.get() - total(RUNS);
        for (long left = atFirst; left > 0; left = ISSUED.get() - total(RUNS)) {
            long done = atFirst - left;
            long needed = (System.nanoTime() - start) * (done == 0 ? 1 : left) / Math.max(done, 1);
            LockSupport.parkNanos(Math.max(20_000, Math.min(needed / 2, 1_000_000)));
        }
    }

    static void produce(int count, int workNanos) {
        long first = ISSUED.getAndAdd(count), steps = Math.round(workNanos * stepsPerMicro / 1000);
        for (int index = 0; index < count; index++) pool.execute(new Job(first + index, steps, 0));
    }

    static void repeatFor(long nanos, Step step) throws Exception {
        long start = System.nanoTime();
        do step.run(); while (System.nanoTime() - start < nanos);
    }

    static double warmed(Stretch stretch) throws Exception {
        repeatFor(WARM_UP_NANOS, () -> stretch.run(WARM_UP_NANOS / WARM_UPS));
        return stretch.run(window);
    }

    static double perTask(Step step) throws Exception {
        return warmed(nanos -> {
            long before = ISSUED.get(), start = System.nanoTime();
            repeatFor(nanos, step);
            drain();
            return (double) (System.nanoTime() - start) / (ISSUED.get() - before);
        });
    }

    static double burst(int producers, int tasks) throws Exception {
        Runnable share = () -> produce(tasks / producers, 0);
        return perTask(() -> {
            var others = new ArrayList<Thread>();
            for (int index = 1; index < producers; index++) others.add(daemon(share));
            others.forEach(Thread::start);
            share.run();
            for (var other : others) other.join();
            drain();
        });
    }

    static double batch(int size) throws Exception {
        var futures = new ArrayList<Future<Long>>();
        return perTask(() -> {
            long first = ISSUED.getAndAdd(size);
            for (int index = 0; index < size; index++) {
                futures.add(pool.submit((Callable<Long>) new Job(first + index, 0, 0)));
            }
            for (var future : futures) future.get();
            futures.clear();
        });
    }

    static List<Long> trickle(long nanos, long gapNanos) throws Exception {
        var waits = new ArrayList<Long>();
        repeatFor(nanos, () -> {
            pool.execute(new Job(ISSUED.getAndIncrement(), 0, System.nanoTime()));
            LockSupport.parkNanos(gapNanos);
            drain();
            waits.add(lastWait);
        });
        return waits;
    }

    /** A second at the real pace is too few calls for the compiler to notice. */
    static void warmTrickle() throws Exception {
        trickle(WARM_UP_NANOS, 1);
        trickle(window, 1_000_000);
    }

    static double trickleLatency() throws Exception {
        warmTrickle();
        var waits = trickle(window, 1_000_000);
        waits.sort(null);
        return waits.get(waits.size() / 2) / 1000.0;
    }

    /** Of the producer and the workers. The JVM's clock for the process ticks only every 10 ms. */
    static long cpuNanos() {
        var threads = ManagementFactory.getThreadMXBean();
        return LongStream.of(threads.getAllThreadIds()).map(threads::getThreadCpuTime).sum();
    }

    static double trickleCpu() throws Exception {
        cpuNanos(); // Loads its classes.
        warmTrickle();
        long before = cpuNanos();
        int tasks = trickle(window, 1_000_000).size();
        return (cpuNanos() - before) / 1000.0 / tasks;
    }

    static double timers(int core, int count) throws Exception {
        var futures = new ArrayList<Future<?>>();
        return warmed(nanos -> {
            long elapsed = 0, timers = 0;
            for (long begun = System.nanoTime(); System.nanoTime() - begun < nanos; timers += count) {
                var scheduler = new ScheduledThreadPoolExecutor(core, Sample::daemon);
                scheduler.setRemoveOnCancelPolicy(true);
                scheduler.prestartAllCoreThreads();
                long start = System.nanoTime();
                for (int id = 0; id < count; id++) {
                    long delay = HOUR_MILLIS + Math.floorMod(scramble(id), HOUR_MILLIS);
                    futures.add(scheduler.schedule((Callable<Long>) new Job(id, 0, 0), delay, TimeUnit.MILLISECONDS));
                }
                for (var future : futures) future.cancel(false);
                futures.clear();
                elapsed += System.nanoTime() - start;
                scheduler.shutdownNow();
            }
            return (double) elapsed / timers;
        });
    }
}
