// Jdbc URL...: loads and queries an Aisle table as an application would, and prints a line for each URL.
import java.io.StringReader;
import java.math.BigDecimal;
import java.sql.*;
import java.time.LocalDate;
import org.postgresql.PGConnection;

public class Jdbc {
    static void use(Connection connection) throws Exception {
        Statement statement = connection.createStatement();
        connection.setAutoCommit(false);
        statement.execute("CREATE TABLE by_jdbc (day date, amount numeric(9, 2)) USING aisle WITH (organize_on = 'day')");
        connection.unwrap(PGConnection.class).getCopyAPI()
            .copyIn("COPY by_jdbc FROM STDIN", new StringReader("2030-01-01\t0.25\n".repeat(3000)));

        PreparedStatement insert = connection.prepareStatement("INSERT INTO by_jdbc VALUES (?, ?)");
        for (int day = 2; day <= 9; day++) {
            insert.setObject(1, LocalDate.of(2030, 1, day));
            insert.setBigDecimal(2, new BigDecimal("1.10"));
            insert.addBatch();
        }
        insert.executeBatch();
        statement.execute("SET LOCAL aisle.engine = required");

        // From its fifth use on, the driver names the statement and takes its results in binary.
        PreparedStatement sum = connection.prepareStatement("SELECT sum(amount) FROM by_jdbc WHERE day >= ?");
        for (int day = 7; day >= 1; day--) {
            sum.setObject(1, LocalDate.of(2030, 1, day));
            for (ResultSet rows = sum.executeQuery(); rows.next();)
                System.out.print(rows.getBigDecimal(1) + " ");
        }

        int fetched = 0;
        statement.setFetchSize(700);
        for (ResultSet rows = statement.executeQuery("SELECT * FROM by_jdbc"); rows.next();)
            fetched++;
        System.out.print(fetched);
        for (ResultSet rows = connection.getMetaData().getColumns(null, "public", "by_jdbc", "%"); rows.next();)
            System.out.print(" " + rows.getString("COLUMN_NAME") + ":" + rows.getString("TYPE_NAME"));
        System.out.println();
        connection.rollback();
    }

    public static void main(String[] urls) throws Exception {
        for (String url : urls)
            try (Connection connection = DriverManager.getConnection(url)) {
                use(connection);
            }
    }
}
