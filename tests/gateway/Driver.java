// Driver URL: sends vendor statements through PostgreSQL's JDBC driver, and prints what came of them.
import java.sql.*;

public class Driver {
    static void print(ResultSet rows) throws SQLException {
        while (rows.next())
            System.out.print(rows.getString(1) + " ");
    }

    public static void main(String[] arguments) throws Exception {
        try (Connection connection = DriverManager.getConnection(arguments[0])) {
            Statement statement = connection.createStatement();
            statement.execute("CREATE MULTISET TABLE by_jdbc, NO FALLBACK (k int) PRIMARY INDEX (k)");

            PreparedStatement insert = connection.prepareStatement("INSERT INTO by_jdbc VALUES (?)");
            for (int k = 1; k <= 2000; k++) {
                insert.setInt(1, k);
                insert.addBatch();
            }
            insert.executeBatch();
            statement.execute("GROOM TABLE by_jdbc");
            statement.execute("SET aisle.dialect = teradata; INS by_jdbc VALUES (NULL)");
            print(statement.executeQuery("SEL TOP 1 k FROM by_jdbc ORDER BY k"));

            // The driver names the statement from its fifth use on.
            PreparedStatement count = connection.prepareStatement("SEL count(*) FROM by_jdbc WHERE k <= ?");
            for (int k = 1; k <= 7; k++) {
                count.setInt(1, k);
                print(count.executeQuery());
            }
            try {
                statement.execute("CREATE MACRO m AS (SEL 1)");
            } catch (SQLException refusal) {
                System.out.print(refusal.getSQLState() + " ");
            }
            try {
                statement.setQueryTimeout(1);
                statement.execute("SELECT pg_sleep(600)");
            } catch (SQLException cancel) {
                System.out.println(cancel.getSQLState());
            }
        }
    }
}
