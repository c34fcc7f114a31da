//! Hands what a [`Cursor`] finds to serde. All of this is compiled for each type, so it does little.

use serde::de::{self, DeserializeSeed, Deserializer, Visitor};
use serde_json::{Error, Result};

use super::Cursor;

/// Each method with what the visitor is then given.
macro_rules! methods {
    ($($($method:ident)+ => |$cursor:ident, $visitor:ident| $body:expr;)+) => {$($(
        fn $method<V: Visitor<'de>>(self, $visitor: V) -> Result<V::Value> {
            let $cursor = self;
            $body
        }
    )+)+};
}

impl<'de> Deserializer<'de> for &mut Cursor<'de> {
    type Error = Error;

    methods! {
        deserialize_any deserialize_ignored_any => |cursor, visitor| match cursor.peek() {
            Some(b'{') => cursor.deserialize_map(visitor),
            Some(b'[') => cursor.deserialize_seq(visitor),
            Some(b'"') => cursor.deserialize_str(visitor),
            Some(b'n') => cursor.deserialize_unit(visitor),
            Some(b't' | b'f') => cursor.deserialize_bool(visitor),
            _ if cursor.digits().parse::<u64>().is_ok() => cursor.deserialize_u64(visitor),
            _ if cursor.digits().parse::<i64>().is_ok() => cursor.deserialize_i64(visitor),
            _ => cursor.deserialize_f64(visitor),
        };
        deserialize_bool => |cursor, visitor| visitor.visit_bool(cursor.flag()?);
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 =>
            |cursor, visitor| visitor.visit_u64(cursor.number()?);
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 =>
            |cursor, visitor| visitor.visit_i64(cursor.number()?);
        deserialize_u128 => |cursor, visitor| visitor.visit_u128(cursor.number()?);
        deserialize_i128 => |cursor, visitor| visitor.visit_i128(cursor.number()?);
        deserialize_f32 deserialize_f64 => |cursor, visitor| visitor.visit_f64(cursor.number()?);
        deserialize_char deserialize_str deserialize_string deserialize_identifier =>
            |cursor, visitor| visitor.visit_str(&cursor.string()?);
        deserialize_unit => |cursor, visitor| cursor.take("null").and_then(|()| visitor.visit_unit());
        deserialize_option => |cursor, visitor| match cursor.skip("null") {
            true => visitor.visit_none(),
            false => visitor.visit_some(cursor),
        };
        deserialize_seq deserialize_bytes deserialize_byte_buf => |cursor, visitor| {
            cursor.open("[")?;
            visitor.visit_seq(Inside { cursor, closer: "]" })
        };
        deserialize_map => |cursor, visitor| {
            cursor.open("{")?;
            visitor.visit_map(Inside { cursor, closer: "}" })
        };
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    /// Its visitor does not ask past the last item, which is when a list is closed otherwise.
    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.open("[")?;
        let value = visitor.visit_seq(Inside { cursor: self, closer: "" })?;
        self.close("]").map(|()| value)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_map(visitor)
    }

    /// A variant is its name, or an object whose one key is that.
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value> {
        let is_object = self.peek() == Some(b'{');
        if is_object {
            self.open("{")?;
        }
        let value = visitor.visit_enum(&mut *self)?;
        if is_object { self.close("}").map(|()| value) } else { Ok(value) }
    }
}

/// The items of a list or an object.
struct Inside<'c, 'de> {
    cursor: &'c mut Cursor<'de>,
    /// Empty where closing is left to the caller.
    closer: &'static str,
}

impl Inside<'_, '_> {
    fn has_more(&mut self) -> Result<bool> {
        let has_more = if self.closer == "}" {
            self.cursor.advance_to_key()?
        } else {
            self.cursor.advance()?
        };
        if !has_more && !self.closer.is_empty() {
            self.cursor.close(std::mem::take(&mut self.closer))?;
        }
        Ok(has_more)
    }
}

impl<'de> de::SeqAccess<'de> for Inside<'_, 'de> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
        if self.has_more()? { seed.deserialize(&mut *self.cursor).map(Some) } else { Ok(None) }
    }
}

impl<'de> de::MapAccess<'de> for Inside<'_, 'de> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        de::VariantAccess::newtype_variant_seed(&mut *self.cursor, seed)
    }
}

impl<'de> de::EnumAccess<'de> for &mut Cursor<'de> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<V: DeserializeSeed<'de>>(self, seed: V) -> Result<(V::Value, Self)> {
        Ok((seed.deserialize(&mut *self)?, self))
    }
}

impl<'de> de::VariantAccess<'de> for &mut Cursor<'de> {
    type Error = Error;

    fn unit_variant(self) -> Result<()> {
        Ok(())
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value> {
        self.take(":")?;
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        self.take(":")?;
        self.deserialize_tuple(len, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, _: &[&str], visitor: V) -> Result<V::Value> {
        self.take(":")?;
        self.deserialize_map(visitor)
    }
}
