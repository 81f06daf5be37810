// Follows a binary log with Canal's own parser, and prints each insert in the layout of its flat
// messages. Arguments: port, user, password, log file, position.
import com.alibaba.fastjson2.JSON;
import com.alibaba.fastjson2.JSONWriter;
import com.alibaba.otter.canal.parse.inbound.mysql.MysqlEventParser;
import com.alibaba.otter.canal.parse.index.MemoryLogPositionManager;
import com.alibaba.otter.canal.parse.support.AuthenticationInfo;
import com.alibaba.otter.canal.protocol.CanalEntry;
import com.alibaba.otter.canal.protocol.FlatMessage;
import com.alibaba.otter.canal.protocol.position.EntryPosition;
import com.alibaba.otter.canal.sink.AbstractCanalEventSink;
import java.net.InetSocketAddress;
import java.util.*;

public class CanalRows extends AbstractCanalEventSink<List<CanalEntry.Entry>> {
    public static void main(String[] args) throws Exception {
        var parser = new MysqlEventParser();
        var address = new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0]));
        parser.setDestination("rows");
        parser.setSlaveId(77);
        parser.setParallel(false);
        parser.setMasterInfo(new AuthenticationInfo(address, args[1], args[2]));
        parser.setMasterPosition(new EntryPosition(args[3], Long.valueOf(args[4])));
        var positions = new MemoryLogPositionManager();
        positions.start();
        parser.setLogPositionManager(positions);
        parser.setEventSink(new CanalRows());
        parser.start();
        Thread.currentThread().join();
    }

    public boolean sink(List<CanalEntry.Entry> entries, InetSocketAddress from, String name) {
        for (var entry : entries)
            try {
                if (entry.getHeader().getEventType() == CanalEntry.EventType.INSERT)
                    print(entry.getHeader(), CanalEntry.RowChange.parseFrom(entry.getStoreValue()));
            } catch (java.io.IOException cause) {
                throw new IllegalStateException(cause);
            }
        return true;
    }

    static void print(CanalEntry.Header header, CanalEntry.RowChange change) {
        var message = new FlatMessage(1);
        message.setDatabase(header.getSchemaName());
        message.setTable(header.getTableName());
        message.setIsDdl(false);
        message.setType("INSERT");
        message.setMysqlType(new LinkedHashMap<>());
        message.setData(new ArrayList<>());
        for (var row : change.getRowDatasList()) {
            var values = new LinkedHashMap<String, String>();
            for (var column : row.getAfterColumnsList()) {
                if (column.getIsKey() && message.getData().isEmpty())
                    message.addPkName(column.getName());
                message.getMysqlType().put(column.getName(), column.getMysqlType());
                values.put(column.getName(), column.getIsNull() ? null : column.getValue());
            }
            message.getData().add(values);
        }
        System.out.println(JSON.toJSONString(message, JSONWriter.Feature.WriteNulls));
    }
}
