package io.weft.spark.shim;

import java.util.ArrayList;
import java.util.Iterator;
import java.util.function.Function;
import scala.collection.AbstractIterator;

/** Between Java's iterators and Scala's, whose own converters differ among Scala versions. */
public final class Iterators {
  private Iterators() {}

  public static <T> scala.collection.Iterator<T> toScala(Iterator<? extends T> items) {
    return new AbstractIterator<>() {
      @Override
      public boolean hasNext() {
        return items.hasNext();
      }

      @Override
      public T next() {
        return items.next();
      }
    };
  }

  public static <T> Iterator<T> toJava(scala.collection.Iterator<? extends T> items) {
    return new Iterator<>() {
      @Override
      public boolean hasNext() {
        return items.hasNext();
      }

      @Override
      public T next() {
        return items.next();
      }
    };
  }

  public static <T, R> Iterator<R> map(Iterator<T> items, Function<T, R> function) {
    return toJava(toScala(items).map(function::apply));
  }

  public static <T> scala.collection.immutable.List<T> list(Iterable<? extends T> items) {
    return Iterators.<T>toScala(items.iterator()).toList();
  }

  public static <T> java.util.List<T> javaList(scala.collection.Iterable<T> items) {
    java.util.List<T> all = new ArrayList<>();
    items.foreach(all::add);
    return all;
  }
}
