package io.weft.spark.net;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.security.GeneralSecurityException;
import java.security.SecureRandom;
import javax.crypto.Cipher;
import javax.crypto.CipherOutputStream;
import javax.crypto.ShortBufferException;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;
import org.apache.commons.io.IOUtils;
import org.apache.spark.SecurityManager;
import org.jspecify.annotations.Nullable;

/**
 * AES/CTR under the key of {@code spark.io.encryption.enabled}, for pieces that stand alone: each
 * has a random IV before it, as each of Spark's own streams has. Those take far longer to set up.
 */
public final class IoCipher {
  /** Changes nothing, and needs no IV. */
  public static final IoCipher NONE = new IoCipher(null);

  public static final int LONGEST_IV = 16;
  public static final String TRANSFORMATION = "AES/CTR/NoPadding";

  private static final ThreadLocal<Cipher> CIPHERS = ThreadLocal.withInitial(IoCipher::newCipher);

  private final @Nullable SecretKeySpec key;

  private IoCipher(@Nullable SecretKeySpec key) {
    this.key = key;
  }

  public static IoCipher of(SecurityManager security) {
    scala.Option<byte[]> key = security.getIOEncryptionKey();
    return key.isDefined() ? withKey(key.get()) : NONE;
  }

  public static IoCipher withKey(byte[] key) {
    return new IoCipher(new SecretKeySpec(key, "AES"));
  }

  public int ivLength() {
    return key == null ? 0 : LONGEST_IV;
  }

  /** Puts an IV at {@code start}, and encrypts the {@code length} bytes after it in place. */
  public void encrypt(byte[] bytes, int start, int length) {
    if (key != null) {
      System.arraycopy(newIv(), 0, bytes, start, LONGEST_IV);
      flip(bytes, start, length);
    }
  }

  /** Undoes {@link #encrypt}. */
  public void decrypt(byte[] bytes, int start, int length) {
    if (key != null) {
      flip(bytes, start, length);
    }
  }

  public OutputStream encrypting(OutputStream out) throws IOException {
    if (key == null) {
      return out;
    }
    byte[] iv = newIv();
    out.write(iv);
    return new CipherOutputStream(out, started(newCipher(), iv, 0));
  }

  /** Decrypts in the reader's own buffer, where the JDK's stream would take 512 bytes at a time. */
  public InputStream decrypting(InputStream encrypted) throws IOException {
    if (key == null) {
      return encrypted;
    }
    Cipher cipher = started(newCipher(), IOUtils.readFully(encrypted, LONGEST_IV), 0);
    return new InputStream() {
      @Override
      public int read() throws IOException {
        int value = encrypted.read();
        return value < 0 ? value : cipher.update(new byte[] {(byte) value})[0] & 0xff;
      }

      @Override
      public int read(byte[] bytes, int offset, int room) throws IOException {
        int length = encrypted.read(bytes, offset, room);
        try {
          return length <= 0 ? length : cipher.update(bytes, offset, length, bytes, offset);
        } catch (ShortBufferException e) {
          throw new IOException(e);
        }
      }

      @Override
      public void close() throws IOException {
        encrypted.close();
      }
    };
  }

  private static byte[] newIv() {
    byte[] iv = new byte[LONGEST_IV];
    Ivs.SOURCE.nextBytes(iv);
    return iv;
  }

  /** In counter mode, both directions are the same. */
  private Cipher started(Cipher cipher, byte[] iv, int start) {
    try {
      cipher.init(Cipher.ENCRYPT_MODE, key, new IvParameterSpec(iv, start, LONGEST_IV));
      return cipher;
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("cannot use Spark's I/O encryption key", e);
    }
  }

  private void flip(byte[] bytes, int start, int length) {
    try {
      started(CIPHERS.get(), bytes, start)
          .doFinal(bytes, start + LONGEST_IV, length, bytes, start + LONGEST_IV);
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("counter mode takes any bytes", e);
    }
  }

  private static Cipher newCipher() {
    try {
      return Cipher.getInstance(TRANSFORMATION);
    } catch (GeneralSecurityException e) {
      throw new IllegalStateException("this JVM has no AES/CTR", e);
    }
  }

  /** Starts the security providers on first use. */
  private static final class Ivs {
    static final SecureRandom SOURCE = new SecureRandom();
  }
}
