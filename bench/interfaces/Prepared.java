// Prepared URL FETCH_SIZE: runs the lines of standard input through prepared statements.
// A line is a name, a statement and its integer parameters, between tabs.  An empty line ends a batch, whose name and
// milliseconds are printed.  A line with no name is a query, whose one value is printed after a tab.
import java.io.*;
import java.sql.*;
import java.util.*;

public class Prepared {
    static final Map<String, PreparedStatement> statements = new HashMap<>();
    static Connection connection;
    static int fetchSize;

    static PreparedStatement bind(String[] line) throws SQLException {
        if (!statements.containsKey(line[1]))
            statements.put(line[1], connection.prepareStatement(line[1]));

        PreparedStatement statement = statements.get(line[1]);
        for (int i = 2; i < line.length; i++)
            statement.setInt(i - 1, Integer.parseInt(line[i]));
        statement.setFetchSize(fetchSize);
        return statement;
    }

    static void run(List<String[]> batch) throws SQLException {
        PreparedStatement statement = bind(batch.get(0));

        if (batch.size() > 1) {
            for (String[] line : batch)
                bind(line).addBatch();
            statement.executeBatch();
        } else if (statement.execute()) {
            for (ResultSet rows = statement.getResultSet(); rows.next();)
                if (batch.get(0)[0].isEmpty())
                    System.out.println("\t" + rows.getString(1));
            statement.getResultSet().close();
        }
    }

    public static void main(String[] arguments) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        List<String[]> batch = new ArrayList<>();

        connection = DriverManager.getConnection(arguments[0]);
        fetchSize = Integer.parseInt(arguments[1]);
        connection.setAutoCommit(fetchSize == 0); // the driver opens a cursor only in a transaction
        for (String line; (line = input.readLine()) != null;) {
            if (!line.isEmpty()) {
                batch.add(line.split("\t"));
                continue;
            }

            long start = System.nanoTime();
            run(batch);
            if (fetchSize > 0)
                connection.commit();
            if (!batch.get(0)[0].isEmpty())
                System.out.println(batch.get(0)[0] + "\t" + (System.nanoTime() - start) / 1e6);
            batch.clear();
        }
    }
}
