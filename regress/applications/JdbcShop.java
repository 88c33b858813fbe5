// Batches, fetch sizes and binary transfer through JDBC. The argument is the URL; run with assertions on.
import java.math.BigDecimal;
import java.sql.*;
import java.util.*;

public class JdbcShop {
  static final int ROWS = 300;

  static void insertBatch(Connection connection, int first) throws SQLException {
    String sql = "INSERT INTO sale (tenant, amount, at, tags, token) VALUES (?, ?, ?, ?, ?)";
    try (PreparedStatement insert = connection.prepareStatement(sql, new String[] {"id", "tenant"})) {
      for (int n = first; n < first + ROWS; n++) {
        insert.setInt(1, n);
        insert.setBigDecimal(2, BigDecimal.valueOf(n, 2));
        insert.setTimestamp(3, new Timestamp(n * 1000L));
        insert.setArray(4, connection.createArrayOf("int4", new Integer[] {n, null}));
        insert.setObject(5, new UUID(0, n));
        insert.addBatch();
      }
      assert insert.executeBatch().length == ROWS;
      ResultSet keys = insert.getGeneratedKeys();
      for (int n = first; n < first + ROWS; n++) assert keys.next() && keys.getLong(1) == n && keys.getInt(2) == n;
    }
  }

  static void readInPieces(Connection connection) throws SQLException {
    try (PreparedStatement all = connection.prepareStatement("SELECT * FROM sale WHERE id > ? ORDER BY id");
         PreparedStatement touch = connection.prepareStatement("UPDATE sale SET amount = 0 WHERE tenant = ?")) {
      all.setFetchSize(7);
      all.setLong(1, 0);
      ResultSet rows = all.executeQuery();
      for (int n = 1; n <= ROWS; n++) {
        assert rows.next() && rows.getBigDecimal("amount").equals(BigDecimal.valueOf(n, 2));
        assert rows.getTimestamp("at").getTime() == n * 1000L && rows.getObject("token").equals(new UUID(0, n));
        assert Arrays.equals((Integer[]) rows.getArray("tags").getArray(), new Integer[] {n, null});
        touch.setInt(1, ROWS + 1 - n);
        assert touch.executeUpdate() == 1;
      }
      assert !rows.next();
    }
  }

  static void failBatch(Connection connection) throws SQLException {
    try (PreparedStatement insert = connection.prepareStatement("INSERT INTO sale (tenant, id) VALUES (?, ?)")) {
      for (int n : new int[] {1001, 1002, 1003, 1004, 5}) {
        insert.setInt(1, n);
        insert.setLong(2, n);
        insert.addBatch();
      }
      insert.executeBatch();
      assert false : "the batch has a duplicate";
    } catch (BatchUpdateException error) {
      assert error.getSQLState().equals("23505") : error;
    }
  }

  public static void main(String[] arguments) throws SQLException {
    for (String options : List.of("", "&prepareThreshold=-1", "&reWriteBatchedInserts=true&autosave=always")) {
      try (Connection connection = DriverManager.getConnection(arguments[0] + options);
           Statement statement = connection.createStatement()) {
        statement.execute("CREATE TABLE sale (tenant int, id bigserial, amount numeric(9, 2), at timestamptz,"
            + " tags int[], token uuid, PRIMARY KEY (tenant, id))");
        statement.execute("SELECT create_distributed_table('sale', 'tenant')");
        insertBatch(connection, 1);
        failBatch(connection);
        connection.setAutoCommit(false);
        readInPieces(connection);
        connection.commit();
        ResultSet total = statement.executeQuery("SELECT count(*), sum(amount) FROM sale");
        assert total.next() && total.getInt(1) == ROWS && total.getInt(2) == 0;
        ResultSet column = statement.executeQuery("SELECT amount FROM sale WHERE tenant = 1");
        assert column.getMetaData().getTableName(1).equals("sale") && column.getMetaData().getScale(1) == 2;
        statement.execute("DROP TABLE sale");
        connection.commit();
      }
    }
  }
}
