package io.weft.spark.broadcast;

import io.weft.arrow.memory.Scope;
import io.weft.arrow.share.Batches;
import io.weft.spark.broadcast.join.TableMemory;
import io.weft.spark.broadcast.join.TableShape;
import io.weft.spark.broadcast.join.TableSource;
import io.weft.spark.runtime.Services;
import java.util.function.Function;
import org.apache.spark.sql.execution.joins.HashedRelation;

/**
 * A join table. Its value costs nothing until a task copies or probes it, so planning reads no
 * bytes. Generated code names this class.
 */
public final class TableBroadcast extends WeftBroadcast<HashedRelation> {
  private static final long serialVersionUID = 1L;

  private final byte[] shape;

  TableBroadcast(long id, TableShape shape) {
    super(id, shape.length(), scala.reflect.ClassTag$.MODULE$.apply(HashedRelation.class));
    this.shape = shape.toBytes();
  }

  @Override
  public HashedRelation getValue() {
    return TableShape.fromBytes(shape).relation(new Source());
  }

  private final class Source implements TableSource {
    @Override
    public TableMemory acquire(Object user) {
      return Services.get(OpenTables.class)
          .acquire(id(), length(), Batches.current().scope(), user);
    }

    @Override
    public <T> T briefly(Function<TableMemory, T> work) {
      Scope scope = new Scope();
      try {
        return work.apply(Services.get(OpenTables.class).acquire(id(), length(), scope, this));
      } finally {
        scope.end(/* failed= */ false);
      }
    }
  }
}
