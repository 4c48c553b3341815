import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.lib.aggregate.ValueAggregatorBaseDescriptor;
import org.apache.hadoop.streaming.StreamJob;
import org.apache.hadoop.util.ToolRunner;

/**
 * Runs one Streaming job for each folder that it is given, all in this JVM, on Hadoop's local runner.
 * A folder's file "args" holds the arguments, each followed by a zero byte. Into its file "result"
 * go the exit status and then the counters, laid out as in Hadoop's log.
 */
public class RunJobs extends StreamJob {
  public static void main(String[] folders) throws Exception {
    for (String folder : folders) {
      String args = Files.readString(Path.of(folder, "args"));
      List<String> result = new RunJobs().run(folder, args.substring(0, args.length() - 1).split("\0", -1));
      Files.write(Path.of(folder, "result"), result);
    }
    System.exit(0);
  }

  private List<String> run(String folder, String[] args) throws Exception {
    Configuration conf = new Configuration();
    conf.set("mapreduce.job.working.dir", "file://" + folder);
    conf.set("hadoop.tmp.dir", folder + "/hadoop-tmp");
    conf.set("mapreduce.jobtracker.staging.root.dir", folder + "/hadoop-tmp/staging");
    conf.setInt("mapreduce.client.completion.pollinterval", 10);
    conf.setInt("mapreduce.client.progressmonitor.pollinterval", 10);
    conf.setBoolean("fs.file.impl.disable.cache", true); // so that each job has its own block size
    conf.setInt("mapreduce.task.io.sort.mb", 1);
    // This resets a static limit, which an earlier job may have left.
    new ValueAggregatorBaseDescriptor().configure(new JobConf(false));

    List<String> result = new ArrayList<>();
    result.add(Integer.toString(ToolRunner.run(conf, this, args)));
    if (running_ != null && running_.isSuccessful()) {
      for (Counters.Group group : running_.getCounters()) {
        for (Counters.Counter counter : group) {
          result.add("\t\t" + counter.getDisplayName() + "=" + counter.getValue());
        }
      }
    }
    return result;
  }
}
